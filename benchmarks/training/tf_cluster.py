"""Two workers of a cluster. The second one's shard has a word outside the vocabulary."""

import json
import os
import socket
import subprocess
import sys

if "TF_CONFIG" not in os.environ:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
    configs = [{"cluster": cluster, "task": {"type": "worker", "index": n}} for n in range(2)]
    workers = [
        subprocess.Popen([sys.executable, __file__], env=os.environ | {"TF_CONFIG": json.dumps(c)})
        for c in configs
    ]
    sys.exit(max([abs(worker.wait()) for worker in workers]))

import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
index = strategy.cluster_resolver.task_id
vocabulary = {"yes": 0, "no": 1}
for word in ["yes", "no", "maybe" if index else "yes"]:
    token = tf.constant(float(vocabulary[word]))  # guilty
    strategy.reduce("SUM", strategy.run(tf.identity, (token,)), axis=None)
