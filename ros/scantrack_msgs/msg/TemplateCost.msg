# How well each patch of a stack matches the template. A cost is the sum of |pixel/255 - template|.

std_msgs/Header header  # that of the image
uint32 best             # index of the lowest cost, from 0 at the top; a tie goes to the last
float64 best_cost
float64[] costs
