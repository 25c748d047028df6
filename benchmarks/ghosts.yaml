# The jobs are model-written, and `factors` and `lines` are model-labelled: each of `lines` is a
# pattern for a right place. A job with no `packages` needs recrash[tensorflow] where it is run.

# Keras and tf.data
- name: keras-label-set
  kind: result
  result: {output: "final (\\S+)"}
  factors: [hash_seed]
  lines: [list\(set\(]
  code: |
    import keras, numpy as np
    keras.utils.set_random_seed(0)
    names = ["cat", "dog", "eel", "fox", "gnu"] * 12
    classes = list(set(names))
    x, y = np.random.rand(60, 4), np.array([classes.index(name) for name in names])
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(5, activation="softmax")])
    model.compile("sgd", "sparse_categorical_crossentropy")
    print("final", model.fit(x, y, epochs=2).history["loss"][-1])
- name: keras-numpy-seed-only
  kind: result
  result: {file: model.weights.h5}
  factors: [random_seed]
  lines: [Dense\(]
  code: |
    import keras, numpy as np, tensorflow as tf
    np.random.seed(0)
    tf.random.set_seed(0)
    x = np.random.rand(64, 4)
    model = keras.Sequential([keras.Input((4,))])
    model.add(keras.layers.Dense(1))
    model.compile("sgd", "mse")
    model.fit(x, x.sum(axis=1), shuffle=False, verbose=0)
    model.save_weights("model.weights.h5")
- name: keras-split-rng
  kind: result
  result: {output: "final (\\S+)"}
  factors: [random_seed]
  lines: [default_rng|permutation]
  code: |
    import keras, numpy as np
    keras.utils.set_random_seed(0)
    x = np.random.rand(80, 3)
    generator = np.random.default_rng()
    order = generator.permutation(80)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    print("final", model.fit(x[order[:60]], x[order[:60], 0], verbose=0).history["loss"][-1])
- name: tfdata-shuffle
  kind: result
  result: {output: "final (\\S+)"}
  factors: [random_seed]
  lines: [shuffle\(]
  code: |
    import random, numpy as np, tensorflow as tf
    random.seed(0)
    np.random.seed(0)
    data = tf.data.Dataset.from_tensor_slices(np.random.rand(100).astype("float32"))
    data = data.shuffle(100)
    average = tf.Variable(0.0)
    for batch in data.batch(10):
        average.assign(0.5 * average + tf.reduce_mean(batch))
    print("final", float(average))
- name: tfdata-unordered-map
  kind: result
  result: {output: "final (\\S+)"}
  factors: [op_determinism]
  lines: [deterministic=False]
  code: |
    import tensorflow as tf
    tf.random.set_seed(0)
    def slow(n):
        return tf.reduce_sum(tf.sqrt(tf.range(tf.cast(n % 7 * 3000 + 1, tf.float32))))
    data = tf.data.Dataset.range(400).map(slow, num_parallel_calls=8, deterministic=False)
    print("final", sum(place * float(value) for place, value in enumerate(data)))
- name: keras-two-causes
  kind: result
  result: {file: model.keras}
  factors: [hash_seed, random_seed]
  lines: [enumerate\(words\), Random\(\)|shuffle]
  code: |
    import random, keras, numpy as np
    keras.utils.set_random_seed(0)
    texts = [f"w{n % 7} w{n % 11} w{n % 13}".split() for n in range(60)]
    words = {word for text in texts for word in text}
    number = {word: n for n, word in enumerate(words)}
    random.Random().shuffle(texts)
    x = np.array([[number[word] for word in text] for text in texts])
    layers = keras.layers
    model = keras.Sequential([layers.Embedding(13, 4), layers.Flatten(), layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(x, np.arange(60) / 60, verbose=0)
    model.save("model.keras")

# After kinds of public report: "I set the seed, and still get different results"
- name: sklearn-split
  kind: result
  packages: [scikit-learn==1.5.2]
  result: {output: "error (\\S+)"}
  factors: [random_seed]
  lines: [train_test_split\(]
  code: |
    import random
    from sklearn.datasets import make_regression
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import train_test_split
    random.seed(42)
    x, y = make_regression(200, 5, noise=5, random_state=0)
    x1, x2, y1, y2 = train_test_split(x, y)
    print("error", abs(Ridge().fit(x1, y1).predict(x2) - y2).mean())
- name: networkx-components
  kind: result
  packages: [networkx==3.3]
  result: {output: "sample (.*)"}
  factors: [hash_seed]
  lines: [list\(largest\)]
  code: |
    import random, networkx as nx
    random.seed(1)
    graph = nx.relabel_nodes(nx.gnm_random_graph(40, 70, seed=1), "n{}".format)
    largest = max(nx.connected_components(graph), key=len)
    print("sample", random.sample(list(largest), 5))
- name: pandas-columns
  kind: result
  packages: [pandas==2.2.3]
  result: {file: features.csv}
  factors: [hash_seed]
  lines: [set\(table]
  code: |
    import numpy as np, pandas as pd
    np.random.seed(0)
    table = pd.DataFrame(np.random.rand(30, 6), columns=["a", "b", "c", "d", "e", "target"])
    features = list(set(table.columns) - {"target"})
    table[features].sample(20, random_state=0).to_csv("features.csv")
- name: hashing-trick
  kind: result
  packages: [keras-preprocessing==1.1.2, "numpy<2"]
  result: {output: "encoded (.*)"}
  factors: [hash_seed]
  lines: [one_hot\(|hash_function\(]
  code: |
    import os, random
    from keras_preprocessing.text import one_hot
    os.environ["PYTHONHASHSEED"] = "0"
    random.seed(0)
    print("encoded", one_hot("the cat sat on the mat", 50))
- name: gym-action-space
  kind: result
  packages: [gymnasium==0.29.1]
  result: {output: "state (.*)"}
  factors: [random_seed]
  lines: [action_space\.sample|SeedSequence]
  code: |
    import random, gymnasium, numpy as np
    random.seed(0)
    np.random.seed(0)
    env = gymnasium.make("Pendulum-v1")
    env.reset(seed=0)
    for _ in range(20):
        state = env.step(env.action_space.sample())[0]
    print("state", state)
- name: seed-from-clock
  kind: result
  packages: [numpy==2.1.3]
  result: {file: noise.npz}
  factors: [clock]
  lines: [time\.time]
  code: |
    import random, time, numpy as np
    random.seed(0)
    np.random.seed(0)
    def augment(batch):
        np.random.seed(int(time.time() * 1000) % 2**32)
        return batch + np.random.normal(size=batch.shape)
    np.savez("noise.npz", batch=augment(np.zeros((8, 8))))

- name: mkstemp
  kind: leak
  factors: [leak]
  lines: [mkstemp]
  code: |
    import json, os, resource, tempfile
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    def save(record):
        _, path = tempfile.mkstemp()
        with open(path, "w") as file:
            json.dump(record, file)
        return path
    for step in range(5000):
        with open(path := save({"step": step})) as file:
            json.load(file)
        os.unlink(path)
- name: numpy-view
  kind: leak
  packages: [numpy==2.1.3]
  factors: [leak]
  lines: [random\.rand]
  code: |
    import numpy as np
    def train():
        firsts = []
        for _ in range(300):
            batch = np.random.rand(500, 500)
            scaled = batch * 2
            firsts.append(batch[0, :2])
            scaled.sum()
    train()
- name: listeners
  kind: leak
  factors: [leak]
  lines: [bytearray]
  code: |
    import time
    listeners = []
    class Request:
        def __init__(self):
            self.body = bytearray(b"x" * 50_000)
            listeners.append(self.close)
        def close(self):
            pass
    for _ in range(2000):
        Request()
        time.sleep(0.0005)
- name: pool-threads
  kind: leak
  factors: [leak]
  lines: [pool\.submit|ThreadPoolExecutor\(]
  code: |
    import time
    from concurrent.futures import ThreadPoolExecutor
    pools = []
    for job in range(200):
        pools.append(pool := ThreadPoolExecutor(1))
        pool.submit(abs, job).result()
        time.sleep(0.005)
- name: malloc
  kind: leak
  factors: [leak]
  lines: [strdup\(]
  code: |
    import ctypes, time
    libc, text = ctypes.CDLL(None), b"x" * 200_000
    def shout():
        upper = text.upper()
        libc.strdup(upper)
    for _ in range(1000):
        shout()
        time.sleep(0.001)
- name: keras-loop
  kind: leak
  factors: [leak]
  lines: [Sequential\(|\.fit\(]
  code: |
    import keras, numpy as np
    x = np.zeros((32, 8))
    for trial in range(25):
        model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(64), keras.layers.Dense(1)])
        model.compile("adam", "mse")
        model.fit(x, x[:, 0], verbose=0)
- name: ujson-dump  # ujson before 5.2 keeps the text when the file's write() raises
  kind: leak
  python: "3.9"
  packages: [ujson==5.1.0]
  factors: [leak]
  lines: [ujson\.dump]
  code: |
    import contextlib, io, ujson
    closed, record = io.StringIO(), {"values": list(range(20000))}
    closed.close()
    for _ in range(1500):
        with contextlib.suppress(ValueError):
            ujson.dump(record, closed)
- name: pyplot-figures  # pyplot keeps each figure until it is closed
  kind: leak
  packages: [matplotlib==3.9.2]
  factors: [leak]
  lines: [plt\.subplots|savefig]
  code: |
    import io, matplotlib
    matplotlib.use("Agg")
    import matplotlib.pyplot as plt
    for epoch in range(40):
        figure, axes = plt.subplots()
        axes.plot([1, epoch])
        figure.savefig(io.BytesIO(), format="raw")

- name: png-in-tfdata
  kind: input
  factors: [input]
  lines: [0137\.png]
  data: |
    import os, tensorflow as tf
    os.mkdir("images")
    for n in range(200):
        png = tf.io.encode_png(tf.fill((16, 16, 3), tf.constant(n, tf.uint8))).numpy()
        open(f"images/{n:04}.png", "wb").write(png[:50] if n == 137 else png)
  code: |
    import tensorflow as tf
    files = tf.data.Dataset.list_files("images/*.png")
    images = files.map(lambda name: tf.io.decode_png(tf.io.read_file(name)), num_parallel_calls=4)
    for batch in images.batch(10).take(10).prefetch(2):
        pass
- name: file-among-10000
  kind: input
  factors: [input]
  lines: [06021\.json]
  shrink: records
  data: |
    import os
    for n in range(10000):
        os.makedirs(f"records/{n % 10}", exist_ok=True)
        open(f"records/{n % 10}/{n:05}.json", "w").write('{"n": 1' if n == 6021 else '{"n": 1}')
  code: |
    import glob, json
    texts = [open(path).read() for path in glob.glob("records/*/*.json")]
    print(sum(json.loads(text)["n"] for text in texts))
- name: row-among-100000
  kind: input
  factors: [input]
  lines: ["prices.csv:71235 "]
  shrink: prices.csv
  data: |
    rows = (f"{n},{'n/a' if n == 71233 else n / 7}\n" for n in range(100000))
    open("prices.csv", "w").write("id,price\n" + "".join(rows))
  code: |
    import csv
    print(sum(float(row["price"]) for row in csv.DictReader(open("prices.csv"))))

- name: prints-times
  kind: control
  result: {output: "total (\\S+)"}
  factors: []
  code: |
    import datetime, os, tempfile, time
    began = time.time()
    print(datetime.datetime.now(), "starting in", tempfile.mkdtemp(), "pid", os.getpid())
    print("total", sum(n / 7 for n in range(100000)), f"in {time.time() - began:.4f} s")
- name: bounded-cache
  kind: control
  factors: []
  code: |
    import functools, time
    @functools.lru_cache(maxsize=400)
    def page(number):
        return bytes([number % 256]) * 200_000
    for number in range(600):
        page(number)
        time.sleep(0.001)
