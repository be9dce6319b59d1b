<?xml version="1.0" encoding="utf-8"?>
<nrml xmlns="http://openquake.org/xmlns/nrml/0.5">
  <logicTree logicTreeID="accepted">
    <logicTreeBranchSet uncertaintyType="gmpeModel" branchSetID="crust" applyToTectonicRegionType="Active Shallow Crust">
      <logicTreeBranch branchID="crust1">
        <uncertaintyModel>BooreEtAl2014</uncertaintyModel>
        <uncertaintyWeight>0.6</uncertaintyWeight>
      </logicTreeBranch>
      <logicTreeBranch branchID="crust2">
        <uncertaintyModel>ZhaoEtAl2006Asc</uncertaintyModel>
        <uncertaintyWeight>0.4</uncertaintyWeight>
      </logicTreeBranch>
    </logicTreeBranchSet>
    <logicTreeBranchSet uncertaintyType="gmpeModel" branchSetID="interface" applyToTectonicRegionType="Subduction Interface">
      <logicTreeBranch branchID="interface1">
        <uncertaintyModel>AbrahamsonEtAl2015SInter</uncertaintyModel>
        <uncertaintyWeight>0.5</uncertaintyWeight>
      </logicTreeBranch>
      <logicTreeBranch branchID="interface2">
        <uncertaintyModel>ZhaoEtAl2006SInter</uncertaintyModel>
        <uncertaintyWeight>0.5</uncertaintyWeight>
      </logicTreeBranch>
    </logicTreeBranchSet>
    <logicTreeBranchSet uncertaintyType="gmpeModel" branchSetID="slab" applyToTectonicRegionType="Subduction IntraSlab">
      <logicTreeBranch branchID="slab1">
        <uncertaintyModel>AbrahamsonEtAl2015SSlab</uncertaintyModel>
        <uncertaintyWeight>0.5</uncertaintyWeight>
      </logicTreeBranch>
      <logicTreeBranch branchID="slab2">
        <uncertaintyModel>ZhaoEtAl2006SSlab</uncertaintyModel>
        <uncertaintyWeight>0.5</uncertaintyWeight>
      </logicTreeBranch>
    </logicTreeBranchSet>
  </logicTree>
</nrml>
