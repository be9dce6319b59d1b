"""Models in which rows share the random effects of their groups, such as earthquakes and stations.

Three solvers handle two crossed factors, each for a different model:

| Solver | Variances | Effects within a factor | Rows | Factorisation |
|---|---|---|---|---|
| `reml.RemlSystem` | estimated | independent | equal weights, fixed terms | explicit inverse |
| `crossed_covariance` | given | independent | any precisions and loadings | Cholesky |
| `solvers.gaussian_process`, preconditioner | given | correlated | equal weights | LU |

The first two eliminate the larger factor in closed form, and share that step's products in `incidence`. REML
repeats the step at each trial variance from fixed group sums, and needs the inverse for its gradient.
`CrossedCovariance` scales the rows first, so it factorises once and then solves for many columns. Correlated
effects cannot be eliminated in closed form, so the preconditioner factorises both factors together.
"""
