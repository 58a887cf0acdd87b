# The entities of the cookbook and the first guide. Each device follows the helper of the same name.
api:
websocket_api:
auth:
sun:
testbed:

input_boolean:
  hall_motion:
  back_door:
  doorbell:
  kitchen_smoke:
  hall:
  porch:
  desk:
  heater:
  pump:

input_number:
  washer_power: { min: 0, max: 3000 }
  study_temperature: { min: 0, max: 40, step: 0.1 }

template:
  - binary_sensor:
      - name: hall_motion
        state: "{{ is_state('input_boolean.hall_motion', 'on') }}"
      - name: back_door
        state: "{{ is_state('input_boolean.back_door', 'on') }}"
      - name: doorbell
        state: "{{ is_state('input_boolean.doorbell', 'on') }}"
      - name: kitchen_smoke
        state: "{{ is_state('input_boolean.kitchen_smoke', 'on') }}"
  - light:
      - name: hall
        state: "{{ is_state('input_boolean.hall', 'on') }}"
        turn_on: { action: input_boolean.turn_on, target: { entity_id: input_boolean.hall } }
        turn_off: { action: input_boolean.turn_off, target: { entity_id: input_boolean.hall } }
      - name: porch
        state: "{{ is_state('input_boolean.porch', 'on') }}"
        turn_on: { action: input_boolean.turn_on, target: { entity_id: input_boolean.porch } }
        turn_off: { action: input_boolean.turn_off, target: { entity_id: input_boolean.porch } }
      - name: desk
        state: "{{ is_state('input_boolean.desk', 'on') }}"
        turn_on: { action: input_boolean.turn_on, target: { entity_id: input_boolean.desk } }
        turn_off: { action: input_boolean.turn_off, target: { entity_id: input_boolean.desk } }
  - switch:
      - name: heater
        state: "{{ is_state('input_boolean.heater', 'on') }}"
        turn_on: { action: input_boolean.turn_on, target: { entity_id: input_boolean.heater } }
        turn_off: { action: input_boolean.turn_off, target: { entity_id: input_boolean.heater } }
      - name: pump
        state: "{{ is_state('input_boolean.pump', 'on') }}"
        turn_on: { action: input_boolean.turn_on, target: { entity_id: input_boolean.pump } }
        turn_off: { action: input_boolean.turn_off, target: { entity_id: input_boolean.pump } }
  - sensor:
      - name: washer_power
        state: "{{ states('input_number.washer_power') }}"
      - name: study_temperature
        state: "{{ states('input_number.study_temperature') }}"
  - weather:
      - name: home
        condition: rainy
        temperature: 9
        humidity: 90
        forecast_daily: "{{ [{'datetime': now().isoformat(), 'condition': 'rainy', 'precipitation': 4}] }}"
  - triggers: { trigger: event, event_type: press_remote }
    event:
      - name: desk_remote
        event_type: '{{ trigger.event.data.type }}'
        event_types: "{{ ['single', 'hold'] }}"
