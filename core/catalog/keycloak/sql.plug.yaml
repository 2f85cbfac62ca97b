required: true
env:
  KC_DB: "{{ 'postgres' if type == 'postgresql' else type }}"
  KC_DB_URL: "jdbc:{{ type }}://{{ host }}:{{ port }}/{{ name }}{% if '?' in url %}?{{ url | split('?') | last }}{% endif %}"
  KC_DB_USERNAME: "{{ user }}"
  KC_DB_PASSWORD: "{{ password }}"
