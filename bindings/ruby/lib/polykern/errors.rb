# frozen_string_literal: true

module Polykern
  # Every polykern exception includes this module, so it can also subclass a fitting standard error.
  module Error
    # The cause as a Symbol, such as :type or :compile.
    def kind = KINDS.find { |_, error| is_a?(error) }&.first

    def self.for_status(status, message)
      error = KINDS.values.fetch(status - 1) { return RuntimeError.new(message).extend(self) }
      error.new(message.scrub)
    end
    private_class_method :for_status
  end

  class ParseError < StandardError; include Error; end
  class UndefinedError < NameError; include Error; end
  class ArgumentTypeError < TypeError; include Error; end
  class ArgumentValueError < ArgumentError; include Error; end
  class BoundsError < IndexError; include Error; end
  class OutOfMemoryError < RuntimeError; include Error; end
  class CompileError < RuntimeError; include Error; end
  class DriverError < RuntimeError; include Error; end
  class FaultError < RuntimeError; include Error; end
  class StateError < RuntimeError; include Error; end
  class FileError < IOError; include Error; end
  class UnsupportedError < RuntimeError; include Error; end

  # In the order of pk_status.
  KINDS = {
    syntax: ParseError, name: UndefinedError, type: ArgumentTypeError, value: ArgumentValueError,
    index: BoundsError, memory: OutOfMemoryError, compile: CompileError, driver: DriverError,
    fault: FaultError, state: StateError, io: FileError, unsupported: UnsupportedError
  }.freeze
  private_constant :KINDS
end
