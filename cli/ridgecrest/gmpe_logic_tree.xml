<?xml version="1.0" encoding="utf-8"?>
<nrml xmlns="http://openquake.org/xmlns/nrml/0.5">
  <logicTree logicTreeID="published">
    <logicTreeBranchSet uncertaintyType="gmpeModel" branchSetID="crust" applyToTectonicRegionType="Active Shallow Crust">
      <logicTreeBranch branchID="boore">
        <uncertaintyModel>BooreEtAl2014</uncertaintyModel>
        <uncertaintyWeight>0.4</uncertaintyWeight>
      </logicTreeBranch>
      <logicTreeBranch branchID="akkar">
        <uncertaintyModel>AkkarEtAlRjb2014</uncertaintyModel>
        <uncertaintyWeight>0.3</uncertaintyWeight>
      </logicTreeBranch>
      <logicTreeBranch branchID="cauzzi">
        <uncertaintyModel>CauzziEtAl2014</uncertaintyModel>
        <uncertaintyWeight>0.3</uncertaintyWeight>
      </logicTreeBranch>
    </logicTreeBranchSet>
  </logicTree>
</nrml>
