"""Ground-motion logic trees: their XML, regions, branch options and definition of AvgSA."""
