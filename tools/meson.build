subdir('cli')

foreach example : ['publish', 'subscribe']
  executable('example-' + example, 'examples' / example + '.cpp', dependencies: engine_dep)
endforeach
