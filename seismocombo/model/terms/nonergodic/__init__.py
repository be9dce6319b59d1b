"""Non-ergodic source, site and path terms. docs/nonergodic.md describes their use.

A prediction takes these steps:

1. The mean of each field is its exact posterior. Soft sites lose part of their term in strong shaking.
2. The path to a region is multiplied by R / sqrt(R^2 + (3 length)^2), for R = Rrup and the rupture's length.
   All terms are constant within `min_term_distance`.
3. The terms are linear between magnitude nodes. Their sum may cancel at most `max_term_slope_share` of the
   ergodic median's least increase at that Rrup or beyond, and the source term absorbs any excess.
4. Sigma keeps the aleatory fields' shares of the ergodic tau^2 and phi_SS^2, and what a long rupture averages
   away. The unexplained part of the rest is added to sigma_mu^2.
5. The ergodic sigma_mu^2 counts as far as the source's decay field is unexplained, and is also the minimum.
6. Where the ergodic sigma is below its value at the records, variance moves back from sigma_mu until tau and
   phi reach their non-ergodic values at the records, up to the ergodic tau and phi_SS.
"""
