# conda env create -f environment.yml && conda activate lanes, from the checkout.
name: lanes
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - bokeh>=3.9,<3.10
  - charset-normalizer
  - contourpy
  - defusedxml
  - h5netcdf
  - h5py
  - ipykernel
  - ipywidgets
  - jinja2
  - jupyter_bokeh>=4,<5
  - numba>=0.61
  - numpy>=2
  - openpyxl
  - pandas
  - panel>=1.9,<1.10
  - platformdirs
  - pooch
  - psutil
  - pylatexenc
  - pytorch>=2.11
  - requests
  - safetensors
  - scipy>=1.15
  - sympy
  - threadpoolctl
  - tqdm
  - voila>=0.5
  - xarray
  # For clusters, the notebooks and the tests
  - distributed
  - hypothesis
  - jupyterlab
  - mpmath
  - nbclient
  - nbformat
  - pytest
  - pytest-xdist
  - setuptools>=77
  - pip
  - pip:
      - coloraide
      - playwright
      - --editable .
