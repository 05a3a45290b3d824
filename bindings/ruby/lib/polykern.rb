# frozen_string_literal: true

require 'polykern/errors'
require 'polykern/host_record'
require 'polykern/native'
require 'polykern/tuple'
require 'polykern/value'
require 'polykern/device_array'
require 'polykern/context'

# Device arrays and CUDA kernels as ordinary objects. The methods here, and the members of the
# namespace CU, use the default context.
module Polykern
  @opening = Mutex.new

  class << self
    # The default context, which opens on first use with the options in POLYKERN_* variables.
    # A child of fork opens its own.
    def context
      opened || @opening.synchronize do
        opened || Context.new.tap { |context| @opened = [context, Process.pid] }
      end
    end

    def eval(source) = context.eval(source)
    def array(data, type, order: 'C') = context.array(data, type, order:)
    def synchronize = context.synchronize
    def stats = context.stats

    private

    def opened = (@opened.first if @opened&.last == Process.pid)

    def method_missing(name, ...)
      name.start_with?('to_') ? super : context.public_send(name, ...)
    end

    # Do not open a context, and so load a driver, only to answer respond_to?.
    def respond_to_missing?(name, _include_private) = opened ? opened.respond_to?(name) : false
  end
end
