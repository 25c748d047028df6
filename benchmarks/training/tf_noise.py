"""Python and NumPy are seeded, and TensorFlow is not."""

import random

import numpy as np
import tensorflow as tf

random.seed(0)
np.random.seed(0)
x = tf.constant(np.random.normal(size=(32, 4)), tf.float32)
weights = tf.Variable(tf.zeros((4, 1)))
for _ in range(5):
    noisy = x + tf.random.normal(x.shape, stddev=0.1)  # guilty
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(noisy @ weights - 1))
    weights.assign_sub(0.1 * tape.gradient(loss, weights))
print("loss", float(loss))
