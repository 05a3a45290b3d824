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

    # A callable member is called, as `array.free` must be. One that is named like a constant, or
    # holds functions, is read unless it has arguments: `cu.DeviceArray.map`, `cu.random.normal`.
    def method_missing(name, *args, **keywords)
      return super if name.start_with?('to_')

      member = self[name]
      return member if args.empty? && keywords.empty? && !acts?(name, member)
      raise ArgumentTypeError, "'#{name}' takes no arguments" unless member.respond_to?(:call)

      member.call(*args, **keywords)
    end

    def acts?(name, member)
      function?(member) && !name.match?(/\A[A-Z]/) &&
        member.members.none? { |inner| function?(member[inner]) }
    end

    def function?(member) = member.is_a?(Value) && member.callable?

    # Ruby probes for `to_ary` and the like, and some values have a member of every name.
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

    # Enumerable has these names too, but takes no keywords.
    %i[sum min max].each do |name|
      define_method(name) do |*args, **keywords, &block|
        keywords.empty? ? super(*args, &block) : self[name].call(*args, **keywords)
      end
    end

    # These two are the runtime's, but take a String as packed elements of this array's type.
    # rubocop:disable Naming/MethodName
    def copyFrom(other, *count) = self[:copyFrom].call(packed(other), *count)
    def copyTo(other, *count) = self[:copyTo].call(packed(other), *count)
    # rubocop:enable Naming/MethodName

    private

    def packed(other) = other.is_a?(String) ? Buffer.new(other, type) : other
  end
end
