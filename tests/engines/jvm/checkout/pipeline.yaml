version: 2
appName: Checkout
basePackage: org.example.checkout
platform: FUNCTION
transport: REST
messages:
  Order:
    fields:
      - {number: 1, name: sku, type: string}
  PricedOrder:
    fields:
      - {number: 1, name: sku, type: string}
      - {number: 2, name: cents, type: int32}
  Payment:
    fields:
      - {number: 1, name: chargeId, type: string}
      - {number: 2, name: cents, type: int32}
  Receipt:
    fields:
      - {number: 1, name: chargeId, type: string}
steps:
  - name: Price Order
    cardinality: ONE_TO_ONE
    inputTypeName: Order
    outputTypeName: PricedOrder
  - name: Charge Payment
    cardinality: ONE_TO_ONE
    inputTypeName: PricedOrder
    outputTypeName: Payment
  - name: Record Order
    cardinality: ONE_TO_ONE
    inputTypeName: Payment
    outputTypeName: Receipt
