# For each NAME_fuzz.cpp, the sources in drivers/ that it needs. tools/fuzz builds and runs them.
feed_writer = ['feed/calendar', 'feed/feed_writer', 'feed/keys', 'feed/sessions', 'feed/tally',
  'feed/wire_session', 'port/endpoint']
link_parser = ['link/codec', 'link/secret', 'link/unpacker']
link_pair = link_parser + ['link/acceptor', 'link/aead',
  'link/asks', 'link/cipher', 'link/congestion',
  'link/handshake', 'link/items', 'link/ledger', 'link/outbox', 'link/receiver',
  'link/receiver_handshake', 'link/sender', 'link/sender_feedback', 'link/window', 'port/endpoint',
  '../tests/drivers/link/journal']
fuzz_targets = {
  'link_parser': link_parser,
  'link_receiver': link_pair,
  'link_sender': link_pair,
  'binary_file': feed_writer + ['feed/binary_file', 'feed/describe', 'feed/synthetic_itch',
    'port/byte_source', 'port/input_file'],
  'datagram': feed_writer + ['feed/arbiter', 'feed/arbiter_doubts', 'feed/arbiter_rivals',
    'feed/describe', 'feed/doubts', 'feed/feed_handler', 'feed/held_packets', 'feed/holes',
    'feed/line', 'feed/requester', 'feed/synthetic_itch'],
  'soup_client': feed_writer + ['feed/soup', 'feed/soup_client'],
  'frame': ['port/arp', 'port/frame', 'port/igmp', 'port/ip_host'],
  'credentials': ['../tools/cli/credentials_file', '../tools/cli/line_reader',
    '../tools/cli/process'],
  'outputs': feed_writer + ['feed/soup', 'out/answers',
    'out/catalog', 'out/context', 'out/options', 'out/reader', 'out/request_gate',
    'out/soup_dialogue', 'port/worker'],
}

# libFuzzer needs Clang. It compiles only the code under test; the engine comes from this build.
clang = find_program('clang++-16', required: false, disabler: true)
sanitize = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
instrument = [clang, sanitize, '-std=c++20', '-march=x86-64-v2', '-O1', '-gline-tables-only',
  '-ffunction-sections', '-D_GLIBCXX_ASSERTIONS']
foreach folder : ['drivers', 'engine/include', 'tests', 'tools/cli', 'tools/support']
  instrument += '-I' + meson.project_source_root() / folder
endforeach
# Unused functions are dropped, so that what only they call needs no compiling.
fuzz_libraries = ['-Wl,--gc-sections', '-Wl,--as-needed', '-lfmt', '-lhwloc', '-lcrypto', '-lisal',
  '-lpcap', '-lz', '-lzstd', '-lxxhash', '-labsl_strings', '-labsl_time', '-labsl_time_zone',
  '-labsl_civil_time', '-labsl_int128', '-labsl_throw_delegate', '-lsodium']

fuzz_objects = {}
fuzz_sources = ['write_seeds.cpp']
foreach name, drivers : fuzz_targets
  fuzz_sources += name + '_fuzz.cpp'
  sources = ['write_seeds', name + '_fuzz']
  foreach driver : drivers
    sources += '../../drivers' / driver
  endforeach
  objects = []
  foreach source : sources
    object = source.replace('../../', '').underscorify() + '.o'
    if object not in fuzz_objects
      fuzz_objects += {object: custom_target(input: source + '.cpp', output: object,
        depfile: object + '.d',
        command: [instrument, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])}
    endif
    objects += [fuzz_objects[object]]
  endforeach
  custom_target(input: [objects, engine_lib], output: name + '_fuzz',
    command: [clang, sanitize, '@INPUT@', fuzz_libraries, '-o', '@OUTPUT@'])
endforeach

# Never built: it gives clang-tidy the flags for these sources.
static_library('fuzz-lint', fuzz_sources, dependencies: [feed_dep, test_dep],
  include_directories: '../../tools/cli', build_by_default: false)
