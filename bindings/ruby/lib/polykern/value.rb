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

  # An array that kernels and Ruby share, or a view of one.
  class DeviceArray
    # The elements as nested Arrays.
    def to_a = shape.size == 1 ? super : map(&:to_a)

    # Enumerable defines these too. With keywords, such as axis:, use the runtime's operation.
    %i[sum min max].each do |name|
      define_method(name) do |*args, **keywords, &block|
        keywords.empty? ? super(*args, &block) : self[name].call(*args, **keywords)
      end
    end

    # These call the runtime's methods, and also accept a String of packed elements.
    # rubocop:disable Naming/MethodName
    def copyFrom(other, *count) = self[:copyFrom].call(packed(other), *count)
    def copyTo(other, *count) = self[:copyTo].call(packed(other), *count)
    # rubocop:enable Naming/MethodName

    private

    def packed(other) = other.is_a?(String) ? Buffer.new(other, type) : other
  end
end
