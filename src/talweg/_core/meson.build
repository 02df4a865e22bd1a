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

modules = [
  'algorithms/anderson',
  'algorithms/cholesky',
  'algorithms/conjugate_gradient',
  'constraints/polyhedron',
  'constraints/sets',
  'engine/batch',
  'engine/blocks',
  'engine/condenser',
  'engine/coordinates',
  'engine/coupled',
  'engine/descent',
  'engine/dual',
  'engine/engine',
  'engine/hessian',
  'engine/model',
  'engine/newton',
  'engine/predictor',
  'engine/support',
  'engine/truncated',
  'engine/working_set',
  'io/libsvm',
  'losses/loss',
  'matrix/columns',
  'matrix/gram',
  'matrix/matrix',
  'matrix/panels',
  'matrix/rows',
  'matrix/selection',
  'matrix/stacked',
  'methods/dense_newton',
  'methods/driver',
  'methods/evidence',
  'methods/first_order',
  'methods/line_search',
  'methods/problem',
  'methods/quasi_newton',
  'methods/truncated_newton',
  'objectives/derived',
  'objectives/linear',
  'objectives/multinomial',
  'objectives/network',
  'objectives/objective',
  'objectives/risk',
  'penalties/group',
  'penalties/penalty',
  'penalties/separable',
  'penalties/standalone',
  'runtime/buffers',
  'runtime/native',
  'stochastic/minibatch',
  'stochastic/passes',
  'stochastic/visits',
]
foreach module : modules
  py.extension_module(
    module.split('/')[1],
    module + '.pyx',
    dependencies: {'runtime/native': native, 'io/libsvm': libsvm}.get(module, []),
    subdir: 'talweg/_core' / module.split('/')[0],
    kwargs: glue,
  )
endforeach
