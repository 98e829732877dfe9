test('port', executable('port_test',
  'arp_test.cpp',
  'capture_port_test.cpp',
  'frame_test.cpp',
  'igmp_test.cpp',
  'input_file_test.cpp',
  'nic_clock_test.cpp',
  'simulated_port_test.cpp',
  'socket_port_test.cpp',
  dependencies: [port_dep, test_dep, zlib, zstd]), timeout: 120)

test('dpdk_port', executable('dpdk_port_test', 'dpdk_port_test.cpp',
  dependencies: [dpdk_port_dep, dpdk_dep, test_dep]), timeout: 120)

test('kernel_peer', executable('kernel_peer_test', 'kernel_peer_test.cpp',
  dependencies: [dpdk_port_dep, test_dep]), timeout: 300)

strict_nic_calls = []
foreach call : ['allmulticast_enable', 'dev_adjust_nb_rx_tx_desc', 'dev_callback_register',
  'dev_callback_unregister', 'dev_configure', 'dev_info_get', 'dev_reset', 'dev_set_mc_addr_list',
  'dev_socket_id', 'dev_start', 'dev_stop', 'dev_vlan_filter', 'link_get', 'link_get_nowait',
  'macaddr_get', 'promiscuous_disable', 'promiscuous_enable', 'read_clock', 'rx_queue_setup',
  'stats_get', 'stats_reset', 'tx_queue_setup', 'xstats_get', 'xstats_get_names']
  strict_nic_calls += '-Wl,--wrap=rte_eth_' + call
endforeach
test('dpdk_network', executable('dpdk_network_test', 'dpdk_network_test.cpp', 'strict_nic.cpp',
  link_args: strict_nic_calls,
  dependencies: [dpdk_port_dep, dpdk_dep, test_dep]), timeout: 300)
