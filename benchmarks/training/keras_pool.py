"""A model that has been used is asked for predictions in a pool of forks."""

import multiprocessing

import keras
import numpy as np

model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
model.predict(np.ones((2, 4)), verbose=0)


def predict(value):
    return model.predict(np.full((2, 4), value), verbose=0).sum()


with multiprocessing.get_context("fork").Pool(2) as pool:  # guilty
    print(pool.map(predict, [1.0, 2.0]))
