test('capi', executable('capi_test', 'capi_test.cpp',
  dependencies: [capi_dep, test_dep, engine_dep.partial_dependency(includes: true)],
  override_options: ['optimization=0']))
