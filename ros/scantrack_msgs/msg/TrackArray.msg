# The tracks of one event.

std_msgs/Header header  # that of the event's clusters
Track[] tracks
