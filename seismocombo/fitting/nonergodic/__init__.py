"""Source, site and path terms: a Gaussian process on the residuals of the ergodic composite.

At one intensity measure the residuals r (record,) are normal, with mean zero and the covariance

    K = sum_i s_i^2 K_i + s_0^2 I

Each K_i is the correlation of one field: the elementwise product of two kernels. The repeatable fields make
the terms; the aleatory fields and the noise s_0 stay in sigma. The posterior mean of field i at a scenario is
s_i^2 k_i' K^-1 r, where k_i is its correlation with the records. `fields` gives the kernels.

    `fields`               the kernels and the prior s_i
    `geometry`             K_i at the records
    `residuals`            r
    `variances`            the estimates of s_i^2
    `explained_variance`   an approximation to the posterior variance
    `allowances`           the limit on the terms' decrease with magnitude
    `fit`                  the steps in order

An array axis named "variance" runs over the repeatable fields, the aleatory fields and the noise.
"""
