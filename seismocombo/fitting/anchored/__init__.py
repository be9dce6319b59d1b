"""The median of the default recipe. For each intensity measure,

    ln Y = a + t A + (1 - t) q
    a = sum_k w_k f_k
    A = sum_r mu_r (c_r + sum_j b_rj h_j) + sum_l gamma_l B_l

    a       the anchor, a convex average of the candidates                      `anchor`
    h_j     components of the candidates' deviations from the anchor            `anchor`
    mu_r    the weight of distance regime r                                     `regimes`
    B_l     Gaussian basis functions of the predictors: the regional terms      `design`
    A       the adjustment, which is linear in theta = (c, b, gamma): A = X theta
    t       the taper: 1 among the records and 0 far from them                  `model.extrapolation`
    q       the remainder, which keeps ln Y monotonic where t falls             `monotonicity`

The coefficients theta have a normal prior with covariance P (`design`, rescaled by `shrinkage`), and the
residuals y - a - X theta have the covariance Omega (`record_weights`). `fit` runs the steps in order.
"""
