import os

os.write(2, b"E0102 10:00:00.000000000 12 chttp2_transport.cc:77] assertion failed: t->closed\n")
os.abort()
