<?xml version="1.0" encoding="utf-8"?>
<!-- The composite's central branch, with its median raised by an invented 20%. -->
<nrml xmlns="http://openquake.org/xmlns/nrml/0.5">
  <logicTree logicTreeID="modified">
    <logicTreeBranchSet uncertaintyType="gmpeModel" branchSetID="crust" applyToTectonicRegionType="Active Shallow Crust">
      <logicTreeBranch branchID="raised">
        <uncertaintyModel>
          [ModifiableGMPE]
          gmpe.SeismoComboGMPE.model_file = "model.json"
          set_scale_median_scalar.scaling_factor = 1.2
        </uncertaintyModel>
        <uncertaintyWeight>1.0</uncertaintyWeight>
      </logicTreeBranch>
    </logicTreeBranchSet>
  </logicTree>
</nrml>
