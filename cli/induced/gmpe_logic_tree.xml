<?xml version="1.0" encoding="utf-8"?>
<nrml xmlns="http://openquake.org/xmlns/nrml/0.5">
  <logicTree logicTreeID="published">
    <logicTreeBranchSet uncertaintyType="gmpeModel" branchSetID="induced" applyToTectonicRegionType="Induced">
      <logicTreeBranch branchID="atkinson">
        <uncertaintyModel>Atkinson2015</uncertaintyModel>
        <uncertaintyWeight>0.5</uncertaintyWeight>
      </logicTreeBranch>
      <logicTreeBranch branchID="douglas">
        <uncertaintyModel>DouglasEtAl2013StochasticSD010Q600K020</uncertaintyModel>
        <uncertaintyWeight>0.5</uncertaintyWeight>
      </logicTreeBranch>
    </logicTreeBranchSet>
  </logicTree>
</nrml>
