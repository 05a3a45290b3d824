# frozen_string_literal: true

# Builds the extension when the gem is installed. pack.rb puts the library and its header here.
require 'mkmf'

library = 'libpolykern.so.0'
# rubocop:disable Style/GlobalVars
# stack.c switches stacks, so the extension must not claim to work with a shadow stack.
$CFLAGS << ' -std=gnu11 -fvisibility=hidden -fno-plt -fcf-protection=none'
$LOCAL_LIBS << " $(srcdir)/#{library}"
$DLDFLAGS << " '-Wl,-rpath,$$ORIGIN'"
$INSTALLFILES = [["./#{library}", '$(RUBYARCHDIR)']]
# rubocop:enable Style/GlobalVars
create_makefile('polykern/native')
