py.extension_module('kernels', 'kernels.pyx', subdir: 'talweg/distributed', kwargs: glue)
