<?xml version='1.0' encoding='utf-8'?>
<nrml xmlns="http://openquake.org/xmlns/nrml/0.4">
  <logicTree logicTreeID="mine">
    <!-- reviewed in 2020 -->
    <logicTreeBranchingLevel branchingLevelID="l0">
      <logicTreeBranchSet branchSetID="s0" uncertaintyType="gmpeModel" applyToTectonicRegionType="Active Shallow Crust">
        <logicTreeBranch branchID="b00">
          <uncertaintyModel>[SeismoComboAvgSA]
averaged = "BooreEtAl2014"
correlation = "akkar"
avg_periods = [ 0.3, 0.5,]
</uncertaintyModel>
          <uncertaintyWeight>0.4</uncertaintyWeight>
        </logicTreeBranch>
        <logicTreeBranch branchID="s0_1">
          <uncertaintyModel>[SeismoComboGMPE]
model_file = "composite-c5ad5c5eb4b0.json"
sigma_mu_floor = 0.15
correlation = "akkar"
avg_periods = [0.3, 0.5]
epsilon = -1.644853627
sigma_factor = 1.0</uncertaintyModel>
          <uncertaintyWeight>0.11088345284</uncertaintyWeight>
        </logicTreeBranch>
        <logicTreeBranch branchID="s0_2">
          <uncertaintyModel>[SeismoComboGMPE]
model_file = "composite-c5ad5c5eb4b0.json"
sigma_mu_floor = 0.15
correlation = "akkar"
avg_periods = [0.3, 0.5]
epsilon = 0.0
sigma_factor = 1.0</uncertaintyModel>
          <uncertaintyWeight>0.378233094319</uncertaintyWeight>
        </logicTreeBranch>
        <logicTreeBranch branchID="s0_3">
          <uncertaintyModel>[SeismoComboGMPE]
model_file = "composite-c5ad5c5eb4b0.json"
sigma_mu_floor = 0.15
correlation = "akkar"
avg_periods = [0.3, 0.5]
epsilon = 1.644853627
sigma_factor = 1.0</uncertaintyModel>
          <uncertaintyWeight>0.11088345284</uncertaintyWeight>
        </logicTreeBranch>
      </logicTreeBranchSet>
    </logicTreeBranchingLevel>
  </logicTree>
</nrml>
