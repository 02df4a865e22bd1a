# The hot loops are in native/, so the glue is built for a short build.
glue = {
  'include_directories': native_headers,
  'override_options': get_option('optimization') == '3' ? ['optimization=2'] : [],
  'c_args': cc.get_supported_arguments('-ftree-vectorize', '-fvect-cost-model=dynamic', '-fno-math-errno'),
  'install': true,
}

# Cython's memoryview support, compiled once for all the modules.
utility = custom_target(
  output: 'utility.c',
  command: [meson.get_compiler('cython').cmd_array(), '-3', '--generate-shared=@OUTPUT@'],
)
py.extension_module('utility', utility, subdir: 'talweg/_core', kwargs: glue)

modules = {
  'runtime': ['native', 'buffers'],
  'matrix': ['matrix', 'columns', 'gram'],
  'losses': ['loss'],
  'penalties': ['penalty'],
  'objectives': ['risk'],
  'algorithms': ['anderson', 'cholesky', 'conjugate_gradient'],
  'engine': ['model', 'hessian', 'descent', 'support', 'coordinates', 'truncated', 'newton', 'working_set', 'predictor', 'engine'],
}
foreach folder, names : modules
  foreach name : names
    py.extension_module(
      name,
      folder / name + '.pyx',
      dependencies: name == 'native' ? native : [],
      subdir: 'talweg/_core' / folder,
      kwargs: glue,
    )
  endforeach
endforeach
