# frozen_string_literal: true

module Polykern
  # Finds a Ruby object's members for the runtime: a Hash's keys, or else its public methods.
  module HostRecord
    # Returns the member wrapped in an Array, or nil. A method that needs no arguments is called.
    def self.find(object, name)
      return find_key(object, name) if object.is_a?(Hash)
      return unless object.respond_to?(name) && !inherited_by_all?(object, name)

      method = object.public_method(name)
      [[0, -1].include?(method.arity) ? method.call : method]
    end

    def self.names(object)
      return object.keys.map(&:to_s) if object.is_a?(Hash)
      return object.members.map(&:to_s) if object.is_a?(Struct)

      object.public_methods.map(&:to_s).reject { |name| inherited_by_all?(object, name) }
    end

    def self.find_key(hash, name)
      key = [name.to_sym, name].find { |candidate| hash.key?(candidate) }
      [hash[key]] if key
    end

    # Hides the methods of Array and Struct. Otherwise a field named `first`, `sum` or `count` would
    # resolve to the method of the Array that holds the records.
    def self.inherited_by_all?(object, name)
      owner = object.public_method(name).owner
      Array <= owner || Struct <= owner || false
    end
    private_class_method :find_key, :inherited_by_all?
  end
  private_constant :HostRecord
end
