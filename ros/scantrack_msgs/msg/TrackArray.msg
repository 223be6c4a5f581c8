# The tracks of one event.

std_msgs/Header header  # that of the event's clusters
Track[] tracks
string problem          # empty, or why the event was refused or searched only in part
