native_headers = include_directories('.')

# Neither flag reorders arithmetic: they let the compiler fuse multiply-adds and turn selects into blends.
vector_args = cc.get_supported_arguments('-fopenmp-simd', '-ffp-contract=fast', '-fno-trapping-math')

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  if cc.get_argument_syntax() == 'msvc'
    wider = {'avx2': ['/arch:AVX2'], 'avx512': ['/arch:AVX512']}
  else
    wider = {
      'avx2': ['-mavx2', '-mfma', '-mbmi', '-mbmi2'],
      'avx512': ['-mavx512f', '-mavx512vl', '-mavx512dq', '-mavx512bw', '-mfma', '-mbmi', '-mbmi2'],
    }
  endif
  foreach name, flags : wider
    if cc.has_multi_arguments(flags)
      instruction_sets += {name: flags}
    endif
  endforeach
endif

kernels = []
built = []
foreach name, flags : instruction_sets
  kernels += static_library(
    'kernels_' + name,
    'kernels/table.c',
    c_args: flags + vector_args + ['-DTW_TABLE=tw_kernels_' + name],
    gnu_symbol_visibility: 'hidden',
  )
  built += '-DTW_HAS_' + name.to_upper()
endforeach

# Linked into one extension only, which hands its functions to the rest.
native = declare_dependency(
  sources: files('allocate.c', 'dispatch.c', 'parallel.c'),
  compile_args: built,
  link_with: kernels,
  dependencies: [dependency('openmp', required: get_option('openmp')), dependency('threads')],
)

# The LIBSVM parser and writer, which only their own extension uses.
libsvm = declare_dependency(
  link_with: static_library('libsvm', 'text/libsvm.c', gnu_symbol_visibility: 'hidden'),
)
