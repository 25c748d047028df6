code: import os; assert os.environ["MODE"] == "lazy"
matrix: {env: {MODE: [eager, lazy]}}
