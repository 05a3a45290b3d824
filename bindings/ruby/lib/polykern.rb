# frozen_string_literal: true

require 'polykern/errors'
require 'polykern/host_record'
require 'polykern/native'
require 'polykern/value'
require 'polykern/context'

# Device arrays and CUDA kernels as ordinary objects. The methods here, and the members of the
# namespace CU, use the default context.
module Polykern
  @opening = Mutex.new

  class << self
    # The default context, which opens on first use with the options in POLYKERN_* variables.
    def context = @context || @opening.synchronize { @context ||= Context.new }

    def eval(source) = context.eval(source)
    def array(data, type, order: 'C') = context.array(data, type, order:)
    def synchronize = context.synchronize
    def stats = context.stats

    private

    def method_missing(name, ...)
      name.start_with?('to_') ? super : context.public_send(name, ...)
    end

    # Asking is no reason to load a driver.
    def respond_to_missing?(name, _include_private) = @context ? @context.respond_to?(name) : false
  end
end
