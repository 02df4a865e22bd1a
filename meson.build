project(
  'talweg',
  'c',
  'cython',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=gnu11,c11'],
)

cc = meson.get_compiler('c')
py = import('python').find_installation(pure: false)

checks = get_option('bounds_checks').to_string('True', 'False')
add_project_arguments(
  '-I' + meson.project_source_root() / 'src',
  f'-Xboundscheck=@checks@,wraparound=False,initializedcheck=@checks@,cdivision=True,auto_pickle=False,binding=False',
  '--shared=talweg._core.utility',
  language: 'cython',
)

subdir('native')
subdir('src/talweg/_core')
subdir('src/talweg/distributed')
install_subdir('src/talweg', install_dir: py.get_install_dir())
