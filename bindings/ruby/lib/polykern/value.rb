# frozen_string_literal: true

module Polykern
  # A kernel, function, namespace or record. Its members are its methods.
  class Value
    def to_proc = method(:call).to_proc

    def inspect
      "#<#{self.class} #{self}>"
    rescue StateError => e
      "#<#{self.class} (#{e.message})>"
    end

    private

    # Calls a callable member even with no arguments, as in `array.free`. But a member that is named
    # like a constant, or has functions as members, is called only if it gets arguments. That makes
    # `cu.DeviceArray.map` and `cu.random.normal` work.
    def method_missing(name, *args, **keywords)
      return super if name.start_with?('to_')

      member = self[name]
      return member if args.empty? && keywords.empty? && !auto_call?(name, member)
      raise ArgumentTypeError, "'#{name}' takes no arguments" unless member.respond_to?(:call)

      member.call(*args, **keywords)
    end

    def auto_call?(name, member)
      function?(member) && !name.match?(/\A[A-Z]/) &&
        member.members.none? { |inner| function?(member[inner]) }
    end

    def function?(member) = member.is_a?(Value) && member.callable?

    # Ruby probes for `to_ary` and the like, and some values, such as specs, have every member.
    def respond_to_missing?(name, _include_private)
      !name.start_with?('to_') && members.include?(name.name)
    rescue Error
      false
    end
  end
end
