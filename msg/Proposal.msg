# K candidates for each of one person's P parts in one image, each scored as T mixture types.
# Arrays are row-major and finite. Scores are logarithms: higher is more likely.
# The two parts of a symmetric pair have the same locations in the same slots.

uint64 id
builtin_interfaces/Time stamp
float64 size  # px: the person's body length when standing upright

uint16 parts  # P
uint16 slots  # K
uint16 types  # T

float32[] xy          # (P, K, 2) px
float32[] appearance  # (P, K, T) absolute evidence for the part; -10000 in unused slots
float32[] subtree     # (P, K, T) best score of the part's descendants, weighted to avoid counting evidence twice
float32[] marginal    # (P, K) max-marginal minus the best pose's score: at most 0
float32[] foreground  # (P, K) probability; 0.5 where there is no background model
float32[] visibility  # (P, K) probability that the part is visible, given that it is at this location
float32[] depth       # (P, K) distance behind the hips in units of `size`; 0 where the model gives none
