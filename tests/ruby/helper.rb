# frozen_string_literal: true

require 'minitest/autorun'
require 'open3'
require 'polykern'

ROOT = File.expand_path('../..', __dir__)

# Naming the back end keeps the notice about a missing GPU out of stderr.
ENV['POLYKERN_BACKEND'] ||= begin
  Polykern::Context.open(backend: 'cuda', &:backend)
rescue Polykern::DriverError
  'cpu'
end

# Runs programs in a new process, which loads the library under test.
module Subprocess
  LIBRARY = File.dirname($LOAD_PATH.resolve_feature_path('polykern').last)

  def run_ruby(*arguments, env: {})
    Open3.capture3(env, RbConfig.ruby, '-w', '-I', LIBRARY, *arguments)
  end

  def output_of(source, env: {})
    output, errors, status = run_ruby('--disable-gems', '-r', 'polykern', '-e', source, env:)
    assert_equal ['', 0], [errors, status.exitstatus]
    output
  end
end

# Gives each test a context of its own. Closing it reports any fault that the test did not see.
class ContextTest < Minitest::Test
  attr_reader :context

  def setup = @context = Polykern::Context.new
  def teardown = context.close

  def assert_fails(kind, fragment = '', &)
    error = assert_raises(Polykern::Error, &)
    assert_equal kind, error.kind, error.message
    assert_includes error.message, fragment
  end
end
