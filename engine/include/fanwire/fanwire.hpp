// Everything that a program needs to host, publish to or subscribe to a local stream.
#pragma once

#include "fanwire/cursors.hpp"
#include "fanwire/digest.hpp"
#include "fanwire/engine.hpp"
#include "fanwire/inspect.hpp"
#include "fanwire/journal_reader.hpp"
#include "fanwire/publisher.hpp"
#include "fanwire/remote.hpp"
#include "fanwire/sources.hpp"
#include "fanwire/stream.hpp"
#include "fanwire/subscriber.hpp"
