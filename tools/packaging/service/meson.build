prefix = get_option('prefix')
datadir = get_option('datadir')
sysconfdir = prefix / get_option('sysconfdir')

generate = [import('python').find_installation(), files('generate.py')]
generated = {}
foreach what, file : {
  'man': ['fanwire.1', 'fanwire.1.in', get_option('mandir') / 'man1'],
  'completion': ['fanwire', 'completion.bash.in', datadir / 'bash-completion/completions'],
  'configuration': ['fanwire.toml', 'fanwire.toml.in', datadir / 'fanwire'],
}
  generated += {what: custom_target('fanwire-' + what,
    command: [generate, what, fanwire_exe, '--sysconfdir', sysconfdir],
    capture: true,
    output: file[0],
    depend_files: file[1],
    install: true,
    install_dir: file[2])}
endforeach
meson.add_install_script('install-configuration', generated['configuration'], sysconfdir)

# systemd looks in lib, whatever libdir is.
configure_file(input: 'fanwire.service.in', output: 'fanwire.service',
  configuration: {
    'bindir': prefix / get_option('bindir'),
    'datadir': prefix / datadir,
    'sysconfdir': sysconfdir,
  },
  install_dir: 'lib/systemd/system')
install_data('fanwire.sysusers', rename: 'fanwire.conf', install_dir: 'lib/sysusers.d')
install_data('dpdk.conf', install_dir: datadir / 'fanwire')

root = meson.project_source_root()
install_data(root / 'tools/wireshark/fanwire.lua', install_dir: datadir / 'fanwire')
install_data(root / 'README.md', install_dir: datadir / 'doc/fanwire')
install_subdir(root / 'docs', install_dir: datadir / 'doc/fanwire')
