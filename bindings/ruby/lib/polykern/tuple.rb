# frozen_string_literal: true

module Polykern
  # The results of a function that has several. Each is also a method, by its name.
  class Tuple < Array
    def initialize(items, names)
      super(items)
      @names = names.split
    end

    private

    def method_missing(name, *args)
      args.empty? && @names.include?(name.name) ? self[@names.index(name.name)] : super
    end

    def respond_to_missing?(name, _include_private) = @names.include?(name.name)
  end
end
