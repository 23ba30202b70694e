"""`offeval calibrate`: how well each check agrees with the user's labels, and at which threshold."""
