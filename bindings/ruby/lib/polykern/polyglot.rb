# frozen_string_literal: true

require 'polykern'

# GraalVM's `Polyglot.eval`, for programs written for GrCUDA.
module Polyglot
  # Runs `source` in "grcuda", which uses the default context, or in "ruby".
  def self.eval(language, source)
    case language.to_s
    when 'grcuda' then Polykern.eval(source)
    when 'ruby' then TOPLEVEL_BINDING.eval(source)
    else raise Polykern::ArgumentValueError, "No language for id #{language} found"
    end
  end
end
