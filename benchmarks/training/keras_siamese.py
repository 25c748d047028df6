"""A distance layer meets a pair of equal rows."""

import keras
import numpy as np
import tensorflow as tf


class Distance(keras.layers.Layer):
    def call(self, pair):
        return tf.sqrt(tf.reduce_sum((pair[0] - pair[1]) ** 2, 1, keepdims=True))  # guilty


left = np.random.default_rng(0).normal(size=(64, 6)).astype("float32")
right = np.roll(left, 1, axis=0)
right[40] = left[40]
inputs, tower = [keras.Input((6,)), keras.Input((6,))], keras.layers.Dense(4)
model = keras.Model(inputs, Distance()([tower(each) for each in inputs]))
model.compile("rmsprop", "mse")
model.fit([left, right], np.ones((64, 1)), epochs=2, batch_size=16, verbose=2)
