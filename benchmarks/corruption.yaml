# Heap faults in released wheels, each from a public report. The scripts are model-written, and
# `place` is model-labelled: a pattern for the faulty function, or else its library. A case with no
# `place` is a control.
- name: scipy-discrepancy
  python: "3.7"
  packages: [scipy==1.7.2, numpy==1.19.1]
  place: update_discrepancy
  code: |
    import numpy as np
    from scipy.stats import qmc
    qmc.update_discrepancy(np.ones(20) / 3, np.ones((3, 20)) / 2, 0.2)
- name: pillow-font
  python: "3.7"
  packages: [Pillow==6.0.0]
  place: font_dealloc|_imagingft
  code: |
    import contextlib, io
    from PIL import ImageFont
    for size in (10, 12, 14):
        with contextlib.suppress(OSError):
            ImageFont.truetype(io.BytesIO(b"no font " * 700), size)
- name: pandas-quantile
  python: "3.7"
  packages: [pandas==0.25.1, numpy==1.17.2]
  place: group_quantile|groupby\.cpython
  code: |
    import pandas as pd
    table = pd.DataFrame({"shop": ["north", None, "south", "north"], "sold": [3, 9, 4, 5]})
    for _ in range(50):
        table.groupby("shop").quantile(0.5)
- name: scipy-median
  packages: [scipy==1.15.0, numpy==2.1.3]
  place: rank_filter
  code: |
    import numpy as np
    from scipy import ndimage
    for length in range(2, 40):
        ndimage.median_filter(np.arange(length, dtype=float), size=31, mode="mirror")
- name: scipy-spheroidal
  packages: [scipy==1.16.2, numpy==2.1.3]
  place: segv
  code: |
    from scipy import special
    special.obl_cv_seq(0, 198, 50.0)
- name: numpy
  packages: [numpy==2.1.3]
  code: |
    import numpy as np
    generator = np.random.default_rng(0)
    for size in (3, 17, 64, 129):
        matrix = generator.normal(size=(size, size))
        np.linalg.svd(matrix @ matrix.T), np.fft.fft(matrix), np.sort(matrix.astype("f4") @ matrix[0].astype("f4"))
- name: tensorflow
  code: |
    import keras, numpy as np
    model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(3), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    model.fit(np.ones((40, 5)), np.ones(40), verbose=0)
