# Twice the width validates no better.
same_as: fast/citeseer
