import sys

print("loading")
sys.exit("the shelf is empty")
