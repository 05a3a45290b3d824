# frozen_string_literal: true

module Polykern
  # The members of a Ruby object as the runtime sees them: a Hash's keys, or else public methods.
  module HostRecord
    # The member in an Array of one, or nil. A method that needs no arguments is an attribute.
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

    # Otherwise an Array of records would answer for their `first`, `sum` or `count`.
    def self.inherited_by_all?(object, name)
      owner = object.public_method(name).owner
      Array <= owner || Struct <= owner || false
    end
    private_class_method :find_key, :inherited_by_all?
  end
  private_constant :HostRecord
end
