<?xml version="1.0" encoding="utf-8"?>
<nrml xmlns="http://openquake.org/xmlns/nrml/0.5">
  <logicTree logicTreeID="sources">
    <logicTreeBranchSet uncertaintyType="sourceModel" branchSetID="models">
      <logicTreeBranch branchID="only">
        <uncertaintyModel>sources.xml</uncertaintyModel>
        <uncertaintyWeight>1.0</uncertaintyWeight>
      </logicTreeBranch>
    </logicTreeBranchSet>
  </logicTree>
</nrml>
