AllCops:
  TargetRubyVersion: 3.1
  NewCops: disable
  SuggestExtensions: false
Layout/LineLength:
  Max: 100
# Review judges the size of a method, here as in C.
Metrics:
  Enabled: false
Style/Documentation:
  Exclude: ['tests/**/*_test.rb']
