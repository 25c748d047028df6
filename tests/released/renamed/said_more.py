import sys

sys.exit("the drawer is stuck\nTry the other one.")
