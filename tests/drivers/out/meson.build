test('out', executable('out_test',
  'machines_test.cpp',
  'mold_test.cpp',
  'soup_test.cpp',
  dependencies: [out_dep, test_dep]), timeout: 300)
