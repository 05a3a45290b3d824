# frozen_string_literal: true

module Polykern
  # A runtime with its own options, variables, arrays and kernels. CU's members are its methods.
  class Context
    # Where kernels run: "cuda" or "cpu".
    attr_reader :backend

    # Yields a new context, and closes it afterwards.
    def self.open(**options)
      context = new(**options)
      yield context
    ensure
      context&.close
    end

    # An option given as nil keeps its default.
    def initialize(**options)
      settings = start(*options.compact.map { |name, value| "#{name}=#{value}" })
      @backend = settings.find { |option| option[:name] == 'backend' }[:value]
      @builtins = self.eval('CU')
    end

    # A new array with the shape and elements of `data`: nested Arrays, a Range or a DeviceArray.
    def array(data, type, order: 'C')
      data = data.to_a if data.is_a?(Range)
      @builtins[:DeviceArray].call(type, *shape_of(data), order).tap { |array| array[0..] = data }
    end

    # A Hash of counters. Later versions may add some.
    def stats
      record = counters
      record.members.to_h { |name| [name.to_sym, record[name]] }
    end

    def inspect = "#<#{self.class} backend=#{backend}#{' closed' if closed?}>"

    private

    def initialize_copy(_) = raise(ArgumentTypeError, 'a context cannot be copied')

    def shape_of(data, depth = 1)
      return data.shape if data.is_a?(DeviceArray)
      raise ArgumentTypeError, "an array cannot be made of #{data.class}" unless data.is_a?(Array)
      raise ArgumentValueError, 'Arrays are nested more than 64 deep' if depth > 64

      nested = data.first.is_a?(Array) || data.first.is_a?(DeviceArray)
      nested ? [data.size, *shape_of(data.first, depth + 1)] : [data.size]
    end

    def method_missing(name, ...)
      name.start_with?('to_') ? super : @builtins.__send__(:method_missing, name, ...)
    end

    def respond_to_missing?(name, include_private)
      @builtins.__send__(:respond_to_missing?, name, include_private)
    end
  end
end
