"""A cross-entropy that is written out takes the logarithm of a saturated sigmoid."""

import keras
import numpy as np
import tensorflow as tf


def cross_entropy(labels, p):
    return -tf.reduce_mean(labels * tf.math.log(p) + (1 - labels) * tf.math.log(1 - p))  # guilty


x = np.random.default_rng(0).uniform(0, 255, (64, 6)).astype("float32")
model = keras.Sequential([keras.Input((6,)), keras.layers.Dense(1, activation="sigmoid")])
model.compile("adam", cross_entropy)
model.fit(x, (x[:, :1] > 128).astype("float32"), epochs=2, verbose=2)
