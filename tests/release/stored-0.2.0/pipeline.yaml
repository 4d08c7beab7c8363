version: 2
appName: Small
transport: REST
platform: FUNCTION
messages:
  Order:
    fields:
    - number: 1
      name: orderId
      type: string
      repeated: false
    - number: 2
      name: name
      type: string
      repeated: false
    - number: 3
      name: boxes
      type: int32
      repeated: false
    - number: 4
      name: quantity
      type: int32
      repeated: false
  Box:
    fields:
    - number: 1
      name: orderId
      type: string
      repeated: false
    - number: 2
      name: name
      type: string
      repeated: false
    - number: 3
      name: position
      type: int32
      repeated: false
    - number: 4
      name: quantity
      type: int32
      repeated: false
  Quote:
    fields:
    - number: 1
      name: quoteId
      type: uuid
      repeated: false
    - number: 2
      name: orderId
      type: string
      repeated: false
    - number: 3
      name: name
      type: string
      repeated: false
    - number: 4
      name: price
      type: decimal
      repeated: false
steps:
- name: Pack
  cardinality: ONE_TO_MANY
  inputTypeName: Order
  outputTypeName: Box
- name: Quote
  cardinality: ONE_TO_ONE
  inputTypeName: Box
  outputTypeName: Quote
