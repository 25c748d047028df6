"""The features are standardised, and one of them never varies."""

import keras
import numpy as np

x = np.random.default_rng(0).normal(size=(64, 5))
x[:, 3] = 1
y = x.sum(1)
x = (x - x.mean(0)) / x.std(0)  # guilty
model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(8), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(x, y, epochs=2, verbose=2)
